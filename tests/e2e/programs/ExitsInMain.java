import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Calls exit from main. With an argument, it does so while ZGC is in a concurrent cycle. */
public class ExitsInMain {
  static Object[] chain;

  static void step() {}

  static long pauses() {
    for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
      if (bean.getName().endsWith("Pauses")) return bean.getCollectionCount();
    }
    return 0;
  }

  static void dieInCycle() throws Exception {
    for (int link = 0; link < 5_000_000; link++) chain = new Object[] {chain};
    System.gc();
    long before = pauses();
    new Thread(System::gc).start();
    while (pauses() == before) Thread.yield();
    Runtime.getRuntime().halt(0);
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments.length != 0) dieInCycle();
    for (int call = 0; call < 100; call++) step();
    Thread.sleep(200);
    System.exit(0);
  }
}
