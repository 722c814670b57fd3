/**
 * Asks for a collection while another thread is in a compiled loop that does not poll for safepoints
 * and lasts a minute or so. Needs -Xbatch and -XX:+UseParallelGC. With an argument, it first waits for
 * input.
 */
public class Hung {
  static volatile long result;
  static volatile boolean isLooping;

  static long divide(int rounds) {
    isLooping = true;
    long state = 88172645463325252L;
    for (int round = 0; round < rounds; round++) {
      for (int step = 0; step < 8; step++) state = Long.MAX_VALUE / (state | 1) * 31 + round;
    }
    return state;
  }

  public static void main(String[] arguments) throws Exception {
    for (int call = 0; call < 30_000; call++) result = divide(50);
    isLooping = false;
    if (arguments.length > 0) {
      System.gc(); // so that the hang is not its first safepoint
      System.out.println("ready");
      System.in.read();
    }
    new Thread(() -> result = divide(2_000_000_000)).start();
    while (!isLooping) Thread.sleep(1);
    System.gc();
  }
}
