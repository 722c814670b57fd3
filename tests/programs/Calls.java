/** Recurses and throws, and prints its own account of the time. */
public class Calls {
  static final IllegalStateException failure = new IllegalStateException();
  static long rested;

  static void down(int levels) throws InterruptedException {
    long start = System.nanoTime();
    Thread.sleep(2);
    rested += System.nanoTime() - start;
    if (levels > 1) {
      down(levels - 1);
    }
  }

  static void fail() {
    throw failure;
  }

  static void relay() {
    fail();
  }

  static void recover() {}

  static void attempt() {
    try {
      relay();
    } catch (IllegalStateException expected) {
      recover();
    }
  }

  static void top(int attempts) throws InterruptedException {
    long start = System.nanoTime();
    down(10);
    long around = System.nanoTime() - start;
    for (int i = 0; i < attempts; i++) {
      attempt();
    }
    System.out.print("around down: ");
    System.out.println(around);
    System.out.print("down: ");
    System.out.println(rested);
  }

  public static void main(String[] arguments) throws InterruptedException {
    top(Integer.parseInt(arguments[0]));
    Runtime.getRuntime().halt(0);
  }
}
