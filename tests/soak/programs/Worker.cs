// A soak's target; worker.c has the protocol.
using System;

class Worker {
  static string Work(int steps) {
    int before = GC.CollectionCount(0);
    long sum = 0;
    for (int number = 0; number < steps; number++) sum = (sum * 31 + number) % 1_000_003;
    GC.Collect(steps % 3);
    int collections = GC.CollectionCount(0) - before;
    return $"{sum} gc={collections} gc_cause={collections}";
  }

  static void Main() {
    var input = new System.IO.StreamReader(Console.OpenStandardInput());
    Work(int.Parse("work 0"[5..]));  // it may have no descriptor left to load what a job needs
    Console.WriteLine($"ready {Environment.ProcessId}");
    while (input.ReadLine() is string line) Console.WriteLine(Work(int.Parse(line[5..])));
  }
}
