-- For -l: counts lines with Lua's own hook, and prints them when the state is closed.
local counts = {}
local function count(_, line)
  local key = debug.getinfo(2, "S").short_src:match "[^/]*$" .. " " .. line
  counts[key] = (counts[key] or 0) + 1
end
local wrap = coroutine.wrap
function coroutine.wrap(body)
  return wrap(function(...)
    debug.sethook(count, "l")
    return body(...)
  end)
end
debug.sethook(count, "l")
return setmetatable({}, { __gc = function()
  for key, times in pairs(counts) do print(key .. ": " .. times) end
end })
