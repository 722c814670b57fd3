/** Has names outside the Basic Multilingual Plane, which the JVM writes as surrogate pairs. */
public class FarNames {
  static class \uD801\uDC00 {}

  static class \uD801\uDC01 {}

  static void \uD835\uDD38() {}

  static void \uD835\uDD39() {}

  static void caf\u00e9() {
    new \uD801\uDC00();
    new \uD801\uDC01();
    for (int i = 0; i < 8; i++) {
      if (i < 3) {
        \uD835\uDD38();
      } else {
        \uD835\uDD39();
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    Thread thread = new Thread(FarNames::caf\u00e9, "t\uD83D\uDE42");
    System.out.println("ready");
    System.in.read();
    thread.start();
    thread.join();
  }
}
