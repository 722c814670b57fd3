// Collects each generation for each line of its input.
using System;

class Idle {
  static void Main() {
    var input = new System.IO.StreamReader(Console.OpenStandardInput());
    for (Console.WriteLine("ready"); input.ReadLine() != null;) {
      for (int generation = 0; generation <= GC.MaxGeneration; generation++) GC.Collect(generation);
    }
  }
}
