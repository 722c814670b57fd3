-- Calls functions in every way that Lua has, and prints how often each has run.
local calls = {}
function note(name) calls[name] = (calls[name] or 0) + 1 end

local shapes = require "shapes"

local function fibonacci(n)
  note "fibonacci"
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local is_odd
local function is_even(n)
  note "is_even"
  if n == 0 then return true end
  return is_odd(n - 1)
end
is_odd = function(n, ...)
  note "is_odd"
  if n == 0 then return false end
  return is_even(n - 1, ...)
end

local Account = {}
Account.__index = Account
function Account:deposit(amount)
  note "Account:deposit"
  note "string.format"
  return string.format("%d", amount)
end

local handlers = { on = { close = function() note "handlers.on.close" end } }

function fail(depth)
  note "fail"
  local _ <close> = setmetatable({}, { __close = handlers.on.close })
  if depth == 0 then error({}) end
  fail(depth - 1)
end

local function pause(depth)
  note "pause"
  if depth > 0 then pause(depth - 1) end
  note "coroutine.yield"
  coroutine.yield()
end

local function worker(fails)
  note "worker"
  local _ <close> = setmetatable({}, { __close = handlers.on.close })
  pause(2)
  pcall(function() pause(0); fail(1) end)
  if fails then fail(2) end
end

local function finalize() note "finalize" end
local function after_all() note "after_all" end

local function never_called()
  return 0
end

fibonacci(10)
is_even(tonumber(arg[1]))
local alias = Account.deposit
for round = 1, 10 do
  setmetatable({}, Account):deposit(round)
  alias(nil, round)
  shapes.area(round)
  shapes.double(round)
  pcall(fail, 3)
  xpcall(fail, handlers.on.close, 1)
  local finished = coroutine.create(worker)
  while coroutine.resume(finished, round % 2 == 0) do end
  coroutine.close(finished)
  local abandoned = coroutine.create(worker)
  coroutine.resume(abandoned)
  if round % 2 == 0 then coroutine.close(abandoned) end
  setmetatable({}, { __gc = finalize })
  table.sort({ 3, 1, 2 }, function(a, b) note("calls.lua:" .. debug.getinfo(1, "S").linedefined) return a < b end)
end
collectgarbage()
after_all()
for name, count in pairs(calls) do print(name .. ": " .. count) end
os.exit(0)
