-- Coroutines that take turns, and that end in each way. tests/harness/coroutines.py reads the output.
local native = require "native"
local now = native.microseconds

local function say(name, began) print(name .. ": " .. now() - began) end

local function later() end

local function first()
  local began = now()
  coroutine.yield()
  later()
  say("first at least", began)
end

local function second()
  local began = now()
  pcall(function() coroutine.yield() error "caught" end)
  later()
  say("second at least", began)
end

local function inner() coroutine.yield() later() end
local function outer()
  local began = now()
  local nested = coroutine.wrap(inner)
  nested()
  coroutine.yield()
  nested()
  later()
  say("outer at least", began)
end

local function fails() coroutine.yield() error "fatal" end
local function closed() coroutine.yield() end
local function dropped() coroutine.yield() end
local function fresh() end

local function started(body)
  local made = coroutine.create(body)
  coroutine.resume(made)
  return made
end

if arg[1] == "waits" then started(function() print "ready" io.flush() io.read() coroutine.yield() end) end

local began = now()
for _, each in ipairs {
  { "first", started(first) }, { "second", started(second) }, { "outer", started(outer) },
} do
  native.nap()
  assert(not coroutine.resume(coroutine.running()))
  assert(coroutine.resume(each[2]))
  say(each[1] .. " at most", began)
end

local kept = {}
local function drop() kept.dropped = nil collectgarbage() end
for name, case in pairs {
  fails = { fails, coroutine.resume }, closed = { closed, coroutine.close }, dropped = { dropped, drop },
} do
  local before = now()
  kept[name] = started(case[1])
  local after = now()
  native.nap()
  say(name .. " at least", after)
  case[2](name ~= "dropped" and kept[name])
  say(name .. " at most", before)
  for _ = 1, 10 do started(fresh) end -- one of these gets the address of a collected one
end
native.nap()
