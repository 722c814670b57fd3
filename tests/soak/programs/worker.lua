-- A soak's target; worker.c has the protocol.
local function step(sum, number) return (sum * 31 + number) % 1000003 end

io.stdout:setvbuf "line"
print("ready " .. io.open("/proc/self/stat"):read "n")
for line in io.lines() do
  local steps, sum, caught = tonumber(line:match "%d+"), 0, 0
  for number = 0, steps - 1 do
    sum = step(sum, number)
    if sum % 8 == 0 and not pcall(error, "out of range") then caught = caught + 1 end
  end
  print(("%d exception=%d method=%d"):format(sum, caught, steps))
end
