import java.util.Scanner;

/**
 * Asks for a collection, and then for a thread dump, each while another thread is in a compiled loop
 * that does not poll for safepoints. Needs -Xbatch and -XX:+UseParallelGC. It starts at a line of
 * input, and ends with the input.
 */
public class SlowToStop {
  static volatile long result;
  static volatile boolean isLooping;

  static long scramble(int rounds) {
    isLooping = true;
    long state = 88172645463325252L;
    for (int round = 0; round < rounds; round++) {
      state ^= state << 13;
      state ^= state >>> 7;
      state ^= state << 17;
    }
    return state;
  }

  static void duringTheLoop(Runnable request) throws InterruptedException {
    isLooping = false;
    Thread looper = new Thread(() -> result = scramble(200_000_000));
    looper.start();
    while (!isLooping) Thread.sleep(1);
    request.run();
    looper.join();
  }

  public static void main(String[] arguments) throws InterruptedException {
    for (int call = 0; call < 30_000; call++) result = scramble(500);
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    input.nextLine();
    duringTheLoop(System::gc);
    duringTheLoop(Thread::getAllStackTraces);
    System.out.println("done");
    input.hasNextLine();
  }
}
