#!/usr/bin/env hookline-lua
function note() end
local shapes = require "shapes"

local function unused(value)
  return value + 1
end

local total = 0
local numbers = coroutine.wrap(function(...)
  for number = 1, 20 do
    coroutine.yield(number)
  end
end)
for number in numbers do
  if number % 3 == 0 then
    total = total + shapes.area(number)
  elseif number > 100 then
    total = unused(total)
  end
  pcall(error, "caught")
end
print(total)
