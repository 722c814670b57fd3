// See harness/workloads.py.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Threading;

class Ausgebucht_é : Exception {}

class Workload {
  static readonly Dictionary<string, long> counts = new();
  static object[] kept;

  static void Add(string name) {
    lock (counts) counts[name] = counts.GetValueOrDefault(name) + 1;
  }

  static void Collect() {
    for (int round = 0; round < 30; round++) {
      kept = new object[20000];
      for (int at = 0; at < kept.Length; at++) kept[at] = new byte[200];
      if (round % 5 == 0) GC.Collect(round / 5 % 3, GCCollectionMode.Forced, blocking: round != 10);
    }
  }

  static void Throw(int rounds) {
    for (int round = 0; round < rounds; round++) {
      try {
        throw round % 4 == 0 ? new Ausgebucht_é() : new InvalidOperationException("secret");
      } catch (Exception) {
      }
    }
  }

  static void Contend() {
    for (int round = 0; round < 5; round++) {
      var gate = new object();
      var waiter = new Thread(() => { lock (gate) {} });
      lock (gate) {
        long before = Monitor.LockContentionCount;
        waiter.Start();
        while (Monitor.LockContentionCount == before) Thread.Sleep(1);
        Thread.Sleep(20);
      }
      waiter.Join();
    }
  }

  static void Account() {
    GC.Collect();
    var items = new Dictionary<string, long>(counts) {
      ["gc|gen0"] = GC.CollectionCount(0) - GC.CollectionCount(1),
      ["gc|gen1"] = GC.CollectionCount(1) - GC.CollectionCount(2),
      ["gc|gen2"] = GC.CollectionCount(2),
      ["gc_pause_ns"] = GC.GetTotalPauseDuration().Ticks * 100,
      ["heap_after_gc"] = GC.GetGCMemoryInfo().HeapSizeBytes,
      ["heap_limit"] = (long)GC.GetConfigurationVariables()["GCHeapHardLimit"],
      ["available"] = GC.GetGCMemoryInfo().TotalAvailableMemoryBytes,
      ["lock_wait"] = Monitor.LockContentionCount,
    };
    foreach (var assembly in AppDomain.CurrentDomain.GetAssemblies()) items[$"class_load|{assembly.GetName().Name}"] = 1;
    items["compile"] = System.Runtime.JitInfo.GetCompiledMethodCount();
    Console.WriteLine("account\t" + string.Join('\t', items.Select(item => $"{item.Key}={item.Value}")));
  }

  static void Main() {
    AppDomain.CurrentDomain.FirstChanceException += (_, thrown) => Add($"exception|{thrown.Exception.GetType().FullName}");
    // All that an account and the next command need is loaded and compiled before the first that counts.
    Console.SetOut(System.IO.TextWriter.Null);
    Account();
    Console.SetOut(new System.IO.StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
    Console.WriteLine();
    var input = new System.IO.StreamReader(Console.OpenStandardInput());
    for (Account(); input.ReadLine() is string line; Account()) {
      if (line.StartsWith("throw ")) {
        Throw(int.Parse(line[6..]));
        continue;
      }
      Assembly.Load("System.Text.Json");
      Collect();
      Throw(40);
      Contend();
    }
  }
}
