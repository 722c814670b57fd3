import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Scanner;

/**
 * For each line "SECONDS ROUNDS PAUSE_MS", runs batches of that many rounds for that long. Prints
 * the CPU microseconds of each batch, and then how often each method has been called.
 */
public class Calls {
  static final long[] calls = new long[12];
  static final long[] batches = new long[1 << 20];

  static void m0() { ++calls[0]; }
  static void m1() { ++calls[1]; }
  static void m2() { ++calls[2]; }
  static void m3() { ++calls[3]; }
  static void m4() { ++calls[4]; }
  static void m5() { ++calls[5]; }
  static void m6() { ++calls[6]; }
  static void m7() { ++calls[7]; }
  static void m8() { ++calls[8]; }
  static void m9() { ++calls[9]; }
  static void m10() { ++calls[10]; }
  static void m11() { ++calls[11]; }

  static void batch(int rounds) {
    for (int step = 0; step < 12 * rounds; ++step) {
      int turn = step % 12;
      m0();
      if (turn >= 1) m1();
      if (turn >= 2) m2();
      if (turn >= 3) m3();
      if (turn >= 4) m4();
      if (turn >= 5) m5();
      if (turn >= 6) m6();
      if (turn >= 7) m7();
      if (turn >= 8) m8();
      if (turn >= 9) m9();
      if (turn >= 10) m10();
      if (turn >= 11) m11();
    }
  }

  public static void main(String[] arguments) throws Exception {
    var threads = ManagementFactory.getThreadMXBean();
    for (var input = new Scanner(System.in); input.hasNextLine(); ) {
      String[] words = input.nextLine().split(" ");
      long finish = System.nanoTime() + (long) (Double.parseDouble(words[0]) * 1e9);
      int rounds = Integer.parseInt(words[1]);
      int pause = Integer.parseInt(words[2]);
      int count = 0;
      while (System.nanoTime() < finish && count < batches.length) {
        long start = threads.getCurrentThreadCpuTime();
        batch(rounds);
        batches[count++] = (threads.getCurrentThreadCpuTime() - start) / 1000;
        if (pause > 0) Thread.sleep(pause);
      }
      print(Arrays.copyOf(batches, count));
      print(calls);
    }
  }

  static void print(long[] numbers) {
    System.out.println(Arrays.toString(numbers));
  }
}
