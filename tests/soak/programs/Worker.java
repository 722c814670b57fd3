import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ClassLoadingMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** A soak's target; worker.c has the protocol. */
public class Worker {
  static final List<GarbageCollectorMXBean> BEANS = ManagementFactory.getGarbageCollectorMXBeans();
  static final ClassLoadingMXBean CLASSES = ManagementFactory.getClassLoadingMXBean();

  /** Each job loads this class in a new loader, and its collection unloads it. */
  static class Passing {}

  static class Loader extends ClassLoader {
    void define(byte[] code) {
      defineClass(null, code, 0, code.length);
    }
  }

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

  static String work(int steps, byte[] passing) {
    long before = collections();
    long loaded = CLASSES.getTotalLoadedClassCount();
    long unloaded = CLASSES.getUnloadedClassCount();
    long[] sums = new long[steps + 1];
    for (int number = 0; number < steps; number++) {
      sums[number + 1] = step(sums[number], number);
    }
    new Loader().define(passing);
    System.gc();
    long collections = collections() - before;
    return sums[steps] + " gc=" + collections + " gc_cause=" + collections + " method=" + steps
        + " class_load=" + (CLASSES.getTotalLoadedClassCount() - loaded)
        + " class_unload=" + (CLASSES.getUnloadedClassCount() - unloaded);
  }

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    byte[] passing = Worker.class.getResourceAsStream("Worker$Passing.class").readAllBytes();
    work(0, passing); // the JDK loads what a job needs, so that no class is loaded between jobs
    System.out.println("ready " + ProcessHandle.current().pid());
    for (String line; (line = input.readLine()) != null; ) {
      System.out.println(work(Integer.parseInt(line.substring("work ".length())), passing));
    }
  }
}
