import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;

/** Obeys the commands of tests/harness/planted.py, one to a line. `spin` needs -Xbatch and a collector other than G1. */
public class Planted {
  static final List<Object> kept = new ArrayList<>();
  static final Object[] cache = new Object[20_000];
  static int cached;
  static volatile Object garbage;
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

  static void compileLoop() {
    for (int call = 0; call < 30_000; call++) result = scramble(500);
  }

  static void duringLoop(int rounds, Runnable request) throws InterruptedException {
    isLooping = false;
    Thread looper = new Thread(() -> result = scramble(rounds));
    looper.start();
    while (!isLooping) Thread.sleep(1);
    request.run();
    looper.join();
  }

  public static synchronized void obey(String verb, int amount) throws InterruptedException {
    if (verb.equals("collect")) System.gc();
    if (verb.equals("spin")) {
      compileLoop();
      duringLoop(amount * 1_000_000, Thread::getAllStackTraces);
    }
    for (int count = 0; count < 50 && verb.equals("gulp"); count++) {
      garbage = new byte[amount << 20];
      garbage = null;
    }
    for (int count = 0; count < amount * 1000; count++) {
      if (verb.equals("fill")) kept.add(new Object[] {new Object[1]});
      if (verb.equals("leak")) kept.add(new byte[1000]);
      if (verb.equals("serve")) cache[cached++ % cache.length] = new byte[1000];
      for (int piece = 0; piece < 16 && (verb.equals("leak") || verb.equals("serve")); piece++) garbage = new byte[1000];
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    for (Scanner input = new Scanner(System.in); input.hasNext(); System.out.println("done")) obey(input.next(), input.nextInt());
  }
}
