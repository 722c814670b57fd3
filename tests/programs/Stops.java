import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.zip.Deflater;
import javax.management.ObjectName;

/** Makes the JVM stop for many reasons. Its account is -Xlog:safepoint. */
public class Stops {
  static final byte[][] survivors = new byte[8_000][];
  static volatile long result;

  static void allocate() {
    for (int i = 0; i < 100_000; i++) {
      survivors[i % survivors.length] = new byte[1_024];
    }
  }

  /** Native code pins the arrays, which prevents some of the collections that are asked for. */
  static void compress() {
    byte[] input = new byte[1 << 20];
    byte[] output = new byte[1 << 20];
    Deflater deflater = new Deflater();
    for (int i = 0; i < 20; i++) {
      deflater.reset();
      deflater.setInput(input);
      deflater.deflate(output);
    }
  }

  static void everyReason(String dump) throws Exception {
    Thread[] threads = {
      new Thread(Stops::allocate), new Thread(Stops::allocate), new Thread(Stops::compress)
    };
    for (Thread thread : threads) {
      thread.start();
    }
    for (int i = 0; i < 7; i++) {
      Thread.getAllStackTraces();
    }
    for (Thread thread : threads) {
      thread.join();
    }
    System.gc();
    ManagementFactory.getThreadMXBean().findDeadlockedThreads();
    ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(dump, true);
    ManagementFactory.getPlatformMBeanServer()
        .invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"),
            "gcClassHistogram",
            new Object[] {null},
            new String[] {String[].class.getName()});
  }

  /** For the Parallel collector, C2 compiles this loop with no check for a safepoint. */
  static long churn(int steps) {
    long state = 7;
    for (int step = 0; step < steps; step++) {
      state = (state ^ (state >>> 11)) * 0x2545F4914F6CDD1DL + step;
    }
    return state;
  }

  static void behindALoop(Runnable request) throws InterruptedException {
    for (int i = 0; i < 20_000; i++) {
      result = churn(100);
    }
    Thread churner =
        new Thread(
            () -> {
              while (!Thread.interrupted()) {
                result = churn(300_000_000);
              }
            });
    churner.start();
    for (int i = 0; i < 2; i++) {
      Thread.sleep(20);
      request.run();
    }
    Runtime.getRuntime().halt(0);
  }

  public static void main(String[] arguments) throws Exception {
    switch (arguments[0]) {
      case "every-reason" -> everyReason(arguments[1]);
      case "slow-collections" -> behindALoop(System::gc);
      case "slow-thread-dumps" -> behindALoop(Thread::getAllStackTraces);
      case "exit" -> System.exit(0);
      default -> {}
    }
  }
}
