import com.sun.management.GarbageCollectionNotificationInfo;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.NotificationListener;
import javax.management.openmbean.CompositeData;

/** HotSpot's workload, for JDK 8 and later. harness/workloads.py describes the protocol. */
public class Workload implements NotificationListener {
  public static class Passing {}

  static class Refused extends RuntimeException {}

  /** The tests let the JVM compile only this class, so that giving an account compiles nothing. */
  static class Hot {
    static int step(int value) {
      return value * 31 + 1;
    }

    static int loop() {
      int value = 0;
      for (int i = 0; i < 200_000; i++) {
        value = step(value);
      }
      return value;
    }
  }

  final List<GarbageCollectorMXBean> collectors = new ArrayList<>();
  final List<String> heapPools = new ArrayList<>();
  final List<WeakReference<Class<?>>> passing = new ArrayList<>();
  final Map<String, Long> noted = new TreeMap<>();
  final byte[][] survivors = new byte[2_000][];
  long notifications;

  Workload() {
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getType() == MemoryType.HEAP) {
        heapPools.add(pool.getName());
      }
    }
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      // ZGC and Shenandoah have a second bean, which counts the pauses within their collections.
      if (!collector.getName().endsWith("Pauses")) {
        collectors.add(collector);
        ((NotificationEmitter) collector).addNotificationListener(this, null, null);
      }
    }
  }

  synchronized void note(String name) {
    noted.put(name, noted.getOrDefault(name, 0L) + 1);
  }

  @Override
  public synchronized void handleNotification(Notification notification, Object unused) {
    GarbageCollectionNotificationInfo info =
        GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
    note("gc_cause|" + info.getGcName() + "|" + info.getGcCause());
    Map<String, MemoryUsage> after = info.getGcInfo().getMemoryUsageAfterGc();
    for (String pool : heapPools) {
      noted.put("heap_after_gc|" + pool, after.get(pool).getUsed());
    }
    notifications++;
  }

  static void refuse(int depth) {
    if (depth == 0) {
      throw new Refused();
    }
    refuse(depth - 1);
  }

  void makeExceptions() {
    for (int i = 0; i < 200; i++) {
      try {
        if (i % 2 == 0) {
          refuse(4);
        } else if (i % 5 == 0) {
          survivors[i / (i % 5)] = null; // the JVM itself constructs this one
        } else {
          throw new IllegalStateException();
        }
      } catch (RuntimeException caught) {
        note("exception|" + caught.getClass().getName());
      }
    }
    note("exception|" + new UnsupportedOperationException("never thrown").getClass().getName());
  }

  void loadClasses() throws Exception {
    URL[] path = {Workload.class.getProtectionDomain().getCodeSource().getLocation()};
    for (int i = 0; i < 5; i++) {
      try (URLClassLoader loader = new URLClassLoader(path, null)) {
        Class<?> loaded = loader.loadClass("Workload$Passing");
        passing.add(new WeakReference<Class<?>>(loaded));
        note("class_load|" + loaded.getName());
      }
    }
  }

  // The sleeps keep the rate low, or a concurrent collector might start again after the account.
  void makeGarbage() throws InterruptedException {
    for (int i = 0; i < 60_000; i++) {
      survivors[i % survivors.length] = new byte[1_024];
      if (i % 1_000 == 0) {
        Thread.sleep(3);
      }
    }
  }

  void work() throws Exception {
    Hot.loop();
    makeExceptions();
    loadClasses();
    Thread.getAllStackTraces();
    ManagementFactory.getThreadMXBean().findDeadlockedThreads();
    System.gc();
    makeGarbage();
    System.gc();
  }

  /** Null while a collection's notification is still on its way. */
  synchronized String account() {
    Map<String, Long> figures = new TreeMap<>(noted);
    long collections = 0;
    for (GarbageCollectorMXBean collector : collectors) {
      figures.put("gc|" + collector.getName(), collector.getCollectionCount());
      collections += collector.getCollectionCount();
    }
    long gone = 0;
    for (WeakReference<Class<?>> reference : passing) {
      gone += reference.get() == null ? 1 : 0;
    }
    figures.put("class_unload|Workload$Passing", gone);
    figures.put("threads", (long) ManagementFactory.getThreadMXBean().getThreadCount());
    figures.put("loaded", ManagementFactory.getClassLoadingMXBean().getTotalLoadedClassCount());
    figures.put("unloaded", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    StringBuilder line = new StringBuilder("account");
    for (Map.Entry<String, Long> figure : figures.entrySet()) {
      line.append('\t').append(figure.getKey()).append('=').append(figure.getValue());
    }
    return collections == notifications ? line.append('\n').toString() : null;
  }

  // Giving the account loads classes itself, and a concurrent collector may still be at work.
  byte[] settledAccount() throws InterruptedException {
    account();
    String seen = null;
    for (int attempt = 0; attempt < 300; attempt++) {
      String now = account();
      if (now != null && now.equals(seen)) {
        return now.getBytes();
      }
      seen = now;
      Thread.sleep(100);
    }
    throw new IllegalStateException("the JVM does not stop collecting");
  }

  static boolean readLine(FileInputStream input) throws IOException {
    int next = input.read();
    while (next != -1 && next != '\n') {
      next = input.read();
    }
    return next != -1;
  }

  public static void main(String[] arguments) throws Exception {
    FileInputStream input = new FileInputStream(FileDescriptor.in);
    FileOutputStream output = new FileOutputStream(FileDescriptor.out);
    // What follows an account must load no class, so it is all done once beforehand.
    Class.forName("java.lang.Shutdown");
    output.write("\n".getBytes());
    try (FileInputStream empty = new FileInputStream("/dev/null")) {
      readLine(empty);
    }

    Workload workload = new Workload();
    output.write(workload.settledAccount());
    while (readLine(input)) {
      workload.work();
      output.write(workload.settledAccount());
    }
    Runtime.getRuntime().halt(0);
  }
}
