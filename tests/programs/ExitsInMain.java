/** Calls exit from main. */
public class ExitsInMain {
  static void step() {}

  public static void main(String[] arguments) throws Exception {
    for (int call = 0; call < 100; call++) step();
    Thread.sleep(200);
    System.exit(0);
  }
}
