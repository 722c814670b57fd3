import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.StringJoiner;

/** For each number that it reads, makes that many MiB of garbage and prints its MXBeans' counts. */
public class Served {
  static byte[] garbage;

  public static void main(String[] arguments) throws Exception {
    List<GarbageCollectorMXBean> beans = ManagementFactory.getGarbageCollectorMXBeans();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    for (String line; (line = input.readLine()) != null; ) {
      for (int i = Integer.parseInt(line) * 1_024; i > 0; i--) {
        garbage = new byte[1_024];
      }
      System.gc();
      StringJoiner account = new StringJoiner(", ", "{", "}");
      for (GarbageCollectorMXBean bean : beans) {
        account.add("\"" + bean.getName() + "\": " + bean.getCollectionCount());
      }
      System.out.println(account);
    }
  }
}
