-- Counts collections by a finalizer that renews itself.
collectgarbage(arg[1])
collectgarbage()
local cycles = 0
local function watch()
  setmetatable({}, { __gc = function() cycles = cycles + 1; watch() end })
end
watch()
while cycles < 40 do local _ = { cycles } end
collectgarbage "stop"
for _ = 1, 10000 do local _ = {} end
print("cycles: " .. cycles)
