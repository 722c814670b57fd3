// Replaces the entries of a large cache. See accuracy.py.
using System;

class Collects {
  static readonly object[] cache = new object[200_000];

  static void Main() {
    int count = GC.CollectionCount(0);
    TimeSpan time = GC.GetTotalPauseDuration();
    Console.WriteLine("ready");
    Console.OpenStandardInput().ReadByte();
    for (int number = 0; number < 10_000_000; number++) cache[number % cache.Length] = new byte[128];
    GC.Collect();
    long nanoseconds = (GC.GetTotalPauseDuration() - time).Ticks * 100;
    Console.WriteLine($"account {GC.CollectionCount(0) - count} {nanoseconds} {GC.GetGCMemoryInfo().HeapSizeBytes}");
  }
}
