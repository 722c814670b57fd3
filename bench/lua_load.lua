-- For each line "LOAD SIZE", prints the nanoseconds of CPU time for one round of that load.
-- An argument names a line counter to run under.
local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local loads = {}

function loads.calls(size)
  for _ = 1, size do fibonacci(10) end
end

function loads.mixed(size)
  for round = 1, size do
    local words, counts = {}, {}
    for index = 1, 20 do
      local word = string.format("w%d", (index * round) % 13)
      words[#words + 1] = word
      counts[word] = (counts[word] or 0) + 1
    end
    table.sort(words)
    local total = 0
    for word in table.concat(words, " "):gmatch "%S+" do
      total = total + counts[word]
    end
  end
end

function loads.switches(size)
  local resume = coroutine.wrap(function()
    while true do coroutine.yield() end
  end)
  for _ = 1, 100 * size do resume() end
end

function loads.pcalls(size)
  for _ = 1, 100 * size do pcall(type, 1) end
end

function loads.compiles(size)
  for _ = 1, 5 * size do load "local function add(a, b) return a + b end return add" end
end

local counters = {}

-- Coverage needs the file as well as the line.
function counters.by_file()
  local files, getinfo = {}, debug.getinfo
  return function(_, line)
    local source = getinfo(2, "S").source
    local lines = files[source]
    if not lines then
      lines = {}
      files[source] = lines
    end
    lines[line] = (lines[line] or 0) + 1
  end
end

function counters.by_line()
  local lines = {}
  return function(_, line) lines[line] = (lines[line] or 0) + 1 end
end

if arg[1] then debug.sethook(counters[arg[1]](), "l") end
io.stdout:setvbuf "line"
for line in io.lines() do
  local name, size = line:match "(%a+) (%d+)"
  local start = os.clock()
  loads[name](tonumber(size))
  print((os.clock() - start) * 1e9 / size)
end
