import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Replaces the entries of a cache, so that each young collection has some to copy. See accuracy.py. */
public class Collects {
  static final Object[] cache = new Object[200_000];
  static volatile Object garbage;

  static long collections() {
    long count = 0;
    for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
      count += bean.getCollectionCount();
    }
    return count;
  }

  public static void main(String[] arguments) throws Exception {
    long before = collections();
    System.out.println("ready");
    System.in.read();
    for (int number = 0; number < 10_000_000; number++) {
      garbage = new byte[128];
      if (number % 8 == 0) {
        cache[number / 8 % cache.length] = garbage;
      }
    }
    // A full collection ends any concurrent cycle, whose pauses would come after the account.
    System.gc();
    System.out.println("account " + (collections() - before) + " 0");
    Runtime.getRuntime().halt(0);
  }
}
