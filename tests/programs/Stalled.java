import java.util.Scanner;

/**
 * For each line of input, "gc" or "dump", asks for a safepoint while another thread is in a loop
 * that has none, and prints for how many milliseconds it waited. That is always over a second.
 * It needs -Xbatch and -XX:+UseSerialGC, under which a compiled counted loop has no safepoint.
 */
public class Stalled {
  static volatile long result;
  static volatile boolean started;

  static long divide(int turns) {
    long value = 7;
    for (int turn = 1; turn < turns; turn++) value = Long.MAX_VALUE / (value | 1) + turn;
    return value;
  }

  static long millisOf(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1_000_000;
  }

  static long stall(int turns, Runnable request) throws InterruptedException {
    started = false;
    Thread busy = new Thread(() -> { started = true; result = divide(turns); });
    busy.start();
    do Thread.sleep(20); while (!started);
    long waited = millisOf(request);
    busy.join();
    return waited;
  }

  public static void main(String[] words) throws InterruptedException {
    for (int round = 0; round < 20_000; round++) result = divide(100);
    long turns = 10_000_000L * 1400 / Math.max(1, millisOf(() -> result = divide(10_000_000)));
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    while (input.hasNextLine()) {
      Runnable request = input.nextLine().equals("gc") ? System::gc : Thread::getAllStackTraces;
      long waited;
      while ((waited = stall(Math.toIntExact(turns), request)) < 1100) turns += turns / 2;
      System.out.println(waited);
    }
  }
}
