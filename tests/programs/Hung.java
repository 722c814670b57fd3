/**
 * Asks for a collection while another thread is in a compiled loop that does not poll for safepoints
 * and lasts a minute or so. Needs -Xbatch and -XX:+UseParallelGC.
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

  public static void main(String[] arguments) throws InterruptedException {
    for (int call = 0; call < 30_000; call++) result = divide(50);
    isLooping = false;
    new Thread(() -> result = divide(2_000_000_000)).start();
    while (!isLooping) Thread.sleep(1);
    System.gc();
  }
}
