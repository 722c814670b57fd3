import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Makes garbage, and prints the JVM's own count of collections to compare with hookline's. */
public class Churn {
  static final byte[][] survivors = new byte[20_000][];

  static void allocate(int round) {
    for (int i = 0; i < 1_000; i++) {
      survivors[(round * 1_000 + i) % survivors.length] = new byte[1_024];
    }
  }

  public static void main(String[] arguments) {
    int rounds = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 2_000;
    for (int round = 0; round < rounds; round++) {
      allocate(round);
    }
    System.out.println("Churn.allocate: " + rounds);
    for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
      System.out.println(bean.getName() + ": " + bean.getCollectionCount());
    }
  }
}
