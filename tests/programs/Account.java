import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** Does work that the JVM can count, and prints its own account. */
public class Account {
  static final byte[][] survivors = new byte[8_000][];
  static final Object lock = new Object();

  static int step(int value) {
    return value + 1;
  }

  static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  }

  static void fail() {
    throw new IllegalStateException();
  }

  static void calls() {
    int value = 0;
    for (int i = 0; i < 30_000; i++) {
      value = step(value);
    }
    fibonacci(15);
    for (int i = 0; i < 1_000; i++) {
      try {
        fail();
      } catch (IllegalStateException expected) {
        value++;
      }
    }
  }

  static long total(List<GarbageCollectorMXBean> beans) {
    long total = 0;
    for (GarbageCollectorMXBean bean : beans) {
      total += bean.getCollectionCount();
    }
    return total;
  }

  static void collections() throws InterruptedException {
    List<GarbageCollectorMXBean> beans = ManagementFactory.getGarbageCollectorMXBeans();
    for (int i = 0; i < 400_000; i++) {
      survivors[i % survivors.length] = new byte[1_024];
    }
    System.gc();
    // A concurrent collector may still be at work.
    for (long seen = -1; seen != total(beans); Thread.sleep(300)) {
      seen = total(beans);
    }
    for (GarbageCollectorMXBean bean : beans) {
      System.out.print(bean.getName());
      System.out.print(": ");
      System.out.println(bean.getCollectionCount());
    }
  }

  static void contention() throws InterruptedException {
    for (int i = 0; i < 5; i++) {
      Thread thread =
          new Thread(
              () -> {
                synchronized (lock) {
                  step(0);
                }
              });
      synchronized (lock) {
        thread.start();
        while (thread.getState() != Thread.State.BLOCKED) {
          Thread.sleep(5);
        }
        Thread.sleep(5);
      }
      thread.join();
    }
  }

  public static void main(String[] arguments) throws Exception {
    switch (arguments[0]) {
      case "calls" -> calls();
      case "collections" -> collections();
      case "contention" -> contention();
      default -> {
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 3; i++) {
          System.gc();
        }
      }
    }
    Runtime.getRuntime().halt(0);
  }
}
