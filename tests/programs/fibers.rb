# Cases with fibers: `fibers.rb CASE`. tests/harness/coroutines.py reads the output.
NAP = 0.03
$stdout.sync = true

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)
def say(name, began) = puts("#{name}: #{now - began}")
def later; end
def fresh; end
def abandoned = Fiber.yield

# The same method is open on several fibers at once.
def pause = yield

%w[first second each_item scheduled_first scheduled_second whole].each do |name|
  eval <<~RUBY
    def #{name}(&block)
      began = now
      pause(&block)
      later
      say("#{name} at least", began)
    end
  RUBY
end

def around(name, &block)
  began = now
  send(name, &block)
  say("#{name} at most", began)
end

class Scheduler
  def initialize = @sleepers = []
  def fiber(&block) = Fiber.new(blocking: false, &block).tap(&:resume)
  def block(*) = raise(NotImplementedError)
  def unblock(*) = raise(NotImplementedError)
  def io_wait(*) = raise(NotImplementedError)

  def kernel_sleep(seconds)
    @sleepers << [Fiber.current, seconds]
    Fiber.yield
  end

  def close
    @sleepers.each do |fiber, seconds|
      sleep(seconds)
      fiber.resume
    end
  end
end

def turns
  around(:whole) do
    fibers = %i[first second].map { |name| Fiber.new { around(name) { Fiber.yield } }.tap(&:resume) }
    items = Enumerator.new { |out| around(:each_item) { out << 1 } || out << 2 }
    items.next
    fibers.each do |fiber|
      sleep(NAP)
      fiber.resume
    end
    items.next
  end
  Thread.new do
    Fiber.set_scheduler(Scheduler.new)
    %i[scheduled_first scheduled_second].each { |name| Fiber.schedule { around(name) { sleep(NAP) } } }
  end.join
end

def wait_for_tracer
  TracePoint.new(:call, :return) {}.enable
  puts "ready"
  $stdin.gets
end

case ARGV[0]
when "turns" then turns
when "waits"
  wait_for_tracer
  turns
when "waits_in_fiber"
  waiting = Fiber.new do
    wait_for_tracer
    around(:late) { Fiber.yield }
  end
  def late
    began = now
    pause { yield }
    say("late at least", began)
  end
  waiting.resume
  turns
  waiting.resume
when "abandons"
  20.times do
    5.times { Fiber.new { abandoned }.resume }
    GC.start
    5.times { Fiber.new { fresh }.resume }
  end
end
