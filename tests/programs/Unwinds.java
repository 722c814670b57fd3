/** A method catches what its own inner call throws. C1 inlines that call, unless it is told not to. */
public class Unwinds {
  static final IllegalStateException failure = new IllegalStateException();

  static void rest(int milliseconds) throws InterruptedException {
    if (milliseconds > 0) {
      Thread.sleep(milliseconds);
    }
  }

  static void visit(int milliseconds) throws InterruptedException {
    if (milliseconds < 0) {
      throw failure;
    }
    rest(milliseconds);
    try {
      visit(-1);
    } catch (IllegalStateException expected) {
      return;
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    for (int i = 0; i < 3_000; i++) {
      visit(0);
    }
    visit(200);
    Runtime.getRuntime().halt(0);
  }
}
