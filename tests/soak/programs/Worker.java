import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** A soak's target; worker.c has the protocol. */
public class Worker {
  static final List<GarbageCollectorMXBean> BEANS = ManagementFactory.getGarbageCollectorMXBeans();

  static long step(long sum, int number) {
    return (sum * 31 + number) % 1_000_003;
  }

  static long collections() {
    long count = 0;
    for (GarbageCollectorMXBean bean : BEANS) {
      count += bean.getCollectionCount();
    }
    return count;
  }

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready " + ProcessHandle.current().pid());
    for (String line; (line = input.readLine()) != null; ) {
      int steps = Integer.parseInt(line.substring("work ".length()));
      long before = collections();
      long[] sums = new long[steps + 1];
      for (int number = 0; number < steps; number++) {
        sums[number + 1] = step(sums[number], number);
      }
      System.gc();
      System.out.println(sums[steps] + " gc=" + (collections() - before) + " method=" + steps);
    }
  }
}
