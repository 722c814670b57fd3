# Obeys the commands of tests/harness/planted.py: one to a line, or as a Rack application at /?VERB-AMOUNT.
module Planted
  KEPT = []
  CACHE = []

  def self.obey(verb, amount)
    GC.start if verb == "collect"
    (amount * 1000).times do |count|
      KEPT << [[count]] if verb == "fill"
      KEPT << Array.new(20) { Object.new } if verb == "leak"
      CACHE.shift if verb == "serve" && CACHE.push([count]).size > 20_000
      20.times { Object.new } if verb == "leak" || verb == "serve"
    end
  end

  def self.call(environment)
    verb, amount = environment["QUERY_STRING"].split("-")
    obey(verb, amount.to_i)
    [200, {}, ["done"]]
  end
end

if __FILE__ == $0
  $stdout.sync = true
  $stdin.each_line do |line|
    Planted.obey(line.split[0], line.split[1].to_i)
    puts "done"
  end
end
