-- Prints how much the heap grows between two module loads, which a tracer can see.
collectgarbage "stop"
local function mark()
  package.loaded.mark = false
  require "mark"
  return collectgarbage "count" * 1024
end
package.preload.mark = function() end
local before = mark()
local kept = {}
for index = 1, 500 do kept[index] = { index } end
local after = mark()
print("bytes: " .. math.tointeger(after - before))
