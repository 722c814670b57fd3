-- Coroutines that take turns, and that end in each way. Prints how long each named call took.
-- A nap lasts 30 ms.
local native = require "native"

local function say(name, began) print(name .. ": " .. native.microseconds() - began) end

local function after_yield() end
local function after_error() end
local function in_fresh() end

local function first()
  local began = native.microseconds()
  coroutine.yield()
  after_yield()
  say("first", began)
end

local function second()
  local began = native.microseconds()
  pcall(function() coroutine.yield() error "caught" end)
  after_error()
  say("second", began)
end

local function inner() coroutine.yield() end
local function outer()
  local began = native.microseconds()
  local nested = coroutine.wrap(inner)
  nested()
  coroutine.yield()
  nested()
  say("outer", began)
end

local function fails() coroutine.yield() error "fatal" end
local function closed() coroutine.yield() end
local function dropped() coroutine.yield() end
local function fresh() in_fresh() end

local function started(body)
  local made = coroutine.create(body)
  coroutine.resume(made)
  return made
end

local turns = { started(first), started(second), started(outer) }
for _, each in ipairs(turns) do
  native.nap()
  assert(not coroutine.resume(coroutine.running()))
  assert(coroutine.resume(each))
end

local endings = {
  fails = coroutine.resume,
  closed = coroutine.close,
  dropped = function() turns = nil collectgarbage() end,
}
local kept = {}
for name, body in pairs { fails = fails, closed = closed, dropped = dropped } do
  local began = native.microseconds()
  turns = started(body)
  if name ~= "dropped" then kept[name] = turns end
  native.nap()
  endings[name](kept[name])
  say(name, began)
  for _ = 1, 10 do started(fresh) end
end
native.nap()
