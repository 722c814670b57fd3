# For each line "SECONDS ROUNDS PAUSE_MS", runs batches of that many rounds for that long. Prints
# the CPU microseconds of each batch, and then how often each method has been called.
$calls = [0] * 12

def m0 = $calls[0] += 1
def m1 = $calls[1] += 1
def m2 = $calls[2] += 1
def m3 = $calls[3] += 1
def m4 = $calls[4] += 1
def m5 = $calls[5] += 1
def m6 = $calls[6] += 1
def m7 = $calls[7] += 1
def m8 = $calls[8] += 1
def m9 = $calls[9] += 1
def m10 = $calls[10] += 1
def m11 = $calls[11] += 1

$stdout.sync = true
while (line = $stdin.gets)
  seconds, rounds, pause = line.split.map(&:to_f)
  batches = []
  finish = Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
  while Process.clock_gettime(Process::CLOCK_MONOTONIC) < finish
    start = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :microsecond)
    step = 0
    last = 12 * rounds.to_i
    while step < last
      turn = step % 12
      m0
      m1 if turn >= 1
      m2 if turn >= 2
      m3 if turn >= 3
      m4 if turn >= 4
      m5 if turn >= 5
      m6 if turn >= 6
      m7 if turn >= 7
      m8 if turn >= 8
      m9 if turn >= 9
      m10 if turn >= 10
      m11 if turn >= 11
      step += 1
    end
    batches << Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :microsecond) - start
    sleep(pause / 1000) if pause > 0
  end
  puts batches.join(" "), $calls.join(" ")
end
