import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** Waits for a line, works, and prints the JVM's own account of that work. */
class Scripted {
  static class Late {}

  static byte[] garbage;

  static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  }

  public static void main(String[] arguments) throws Exception {
    List<GarbageCollectorMXBean> beans = ManagementFactory.getGarbageCollectorMXBeans();
    long[] before = {beans.get(0).getCollectionCount(), beans.get(1).getCollectionCount()};
    System.out.println("ready");
    System.in.read();

    fibonacci(15);
    new Late();
    for (int i = 0; i < 2_000; i++) {
      garbage = new byte[65_536];
    }
    System.gc();
    for (int i = 0; i < 3; i++) {
      Thread.getAllStackTraces();
    }

    for (int i = 0; i < before.length; i++) {
      System.out.print(beans.get(i).getName());
      System.out.print(": ");
      System.out.println(beans.get(i).getCollectionCount() - before[i]);
    }
    Runtime.getRuntime().halt(0);
  }
}
