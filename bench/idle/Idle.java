/** Collects once for each byte of its input, and otherwise does nothing. */
public class Idle {
  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    while (System.in.read() >= 0) {
      System.gc();
    }
  }
}
