// Obeys the commands of tests/harness/planted.py, one to a line.
using System;
using System.Collections.Generic;

static class Planted {
  static readonly List<object> kept = new();
  static readonly object[] cache = new object[20000];
  static int cached;
  static volatile object garbage;

  static void Obey(string verb, int amount) {
    if (verb == "collect") GC.Collect();
    for (int count = 0; count < amount * 1000; count++) {
      if (verb == "fill") kept.Add(new object[] { new object[1] });
      if (verb == "leak") kept.Add(new byte[1000]);
      if (verb == "serve") cache[cached++ % cache.Length] = new byte[1000];
      for (int piece = 0; piece < 16 && (verb == "leak" || verb == "serve"); piece++) garbage = new byte[1000];
    }
  }

  static void Main() {
    for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done")) Obey(line.Split(' ')[0], int.Parse(line.Split(' ')[1]));
  }
}
