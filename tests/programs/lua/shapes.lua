local M = {}

local function square(side)
  note "square (shapes.lua:3)"
  return side * side
end

local function double(side)
  note "shapes.double"
  return 2 * side
end

function M.area(side)
  note "shapes.area"
  return square(side)
end

M.double = double

return M
