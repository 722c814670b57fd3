import com.sun.management.GarbageCollectorMXBean;
import com.sun.management.GcInfo;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Obeys one command a line, and answers each with its own account. It runs on JDK 8 too. */
public class Counted {
  static final byte[][] survivors = new byte[8_000][];
  static final List<GarbageCollectorMXBean> collectors =
      ManagementFactory.getPlatformMXBeans(GarbageCollectorMXBean.class);
  static Object[] hoard;

  public static class Passing {}

  static void work() throws Exception {
    for (int i = 0; i < 200_000; i++) {
      survivors[i % survivors.length] = new byte[1_024];
    }
    URL[] path = {Counted.class.getProtectionDomain().getCodeSource().getLocation()};
    for (int i = 0; i < 5; i++) {
      try (URLClassLoader loader = new URLClassLoader(path, null)) {
        loader.loadClass("Counted$Passing");
      }
    }
    System.gc();
  }

  // Keeps more than the old generation can hold, so that a full collection leaves some in eden.
  static void fill() {
    for (long held = 0; held < Runtime.getRuntime().maxMemory() * 0.75; held += 64 << 10) {
      hoard = new Object[] {hoard, new byte[64 << 10]};
    }
    System.gc();
  }

  // G1 puts arrays of half a region or more straight into its old generation.
  static void makeLargeArrays() throws InterruptedException {
    for (int i = 0; i < 100; i++) {
      hoard = new Object[1 << 20];
      Thread.sleep(10);
    }
  }

  static void holdThreadsForAMoment() throws InterruptedException {
    System.gc();
    Thread.sleep(150);
    Semaphore end = new Semaphore(0);
    for (int i = 0; i < 20; i++) {
      new Thread(end::acquireUninterruptibly).start();
    }
    Thread.sleep(700);
    end.release(20);
  }

  static String account() {
    StringBuilder line = new StringBuilder();
    GcInfo last = null;
    for (GarbageCollectorMXBean collector : collectors) {
      line.append("gc ").append(collector.getName()).append('=');
      line.append(collector.getCollectionCount()).append(';');
      GcInfo info = collector.getLastGcInfo();
      if (info != null && (last == null || info.getEndTime() > last.getEndTime())) {
        last = info;
      }
    }
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getType() == MemoryType.HEAP) {
        line.append("after ").append(pool.getName()).append('=');
        line.append(last == null ? 0 : last.getMemoryUsageAfterGc().get(pool.getName()).getUsed());
        line.append(';');
      }
    }
    line.append("threads=").append(ManagementFactory.getThreadMXBean().getThreadCount());
    line.append(";loaded=");
    line.append(ManagementFactory.getClassLoadingMXBean().getTotalLoadedClassCount());
    line.append(";unloaded=");
    line.append(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    return line.toString();
  }

  // Giving the account loads classes itself, and a concurrent collector may still be at work.
  static String settledAccount() throws InterruptedException {
    for (String seen = ""; ; Thread.sleep(150)) {
      String now = account();
      if (now.equals(seen)) {
        return now;
      }
      seen = now;
    }
  }

  public static void main(String[] arguments) throws Exception {
    Class.forName("java.lang.Shutdown");
    System.out.println("ready");
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String command; (command = input.readLine()) != null; ) {
      if (command.equals("work")) {
        work();
      } else if (command.equals("fill")) {
        fill();
      } else if (command.equals("large")) {
        makeLargeArrays();
      } else if (command.equals("crowd")) {
        holdThreadsForAMoment();
      }
      System.out.println(settledAccount());
    }
    Runtime.getRuntime().halt(0);
  }
}
