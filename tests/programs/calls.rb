# Recurses and raises, and prints its own account of the time. With `wait`, it waits for a line
# three calls deep.
$stdout.sync = true
$rested = 0

def down(levels)
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  sleep 0.002
  $rested += Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
  down(levels - 1) if levels > 1
end

def fail_now = raise("no")
def relay = fail_now
def recover = nil

def attempt
  relay
rescue RuntimeError
  recover
end

def top(attempts)
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  down(10)
  around = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
  attempts.times { attempt }
  puts "around down: #{around}", "down: #{$rested}"
end

def wait(levels)
  return wait(levels - 1) if levels > 1

  puts "ready"
  $stdin.gets
  recover
end

if ARGV[1] == "wait"
  TracePoint.new(:call, :return) {}.enable
  wait(3)
end
top(Integer(ARGV[0]))
