-- For a number, makes twice as many calls. For "spin", waits busily for the hook to come and go.
local is_hooked = require "native".is_hooked
local function step() end
local older = coroutine.wrap(function(count)
  while true do
    for _ = 1, count do step() end
    count = coroutine.yield(is_hooked())
  end
end)
older(0)
io.stdout:setvbuf "line"
print "ready"
for line in io.lines() do
  if line == "spin" then
    print "spinning"
    coroutine.wrap(function() while not is_hooked() do end end)()
    print "hooked"
    for _ = 1, tonumber(io.read()) do step() end
    print "stepped"
    while is_hooked() do end
    print "free"
  else
    for _ = 1, tonumber(line) do step() end
    print(older(tonumber(line)), is_hooked())
  end
end
