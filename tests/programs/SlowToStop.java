import java.util.Scanner;

/**
 * Asks for a collection, and then for a thread dump, each while another thread is in a compiled loop
 * that does not poll for safepoints. Needs -Xbatch and -XX:+UseParallelGC. It starts at a line of
 * input, and ends with the input.
 */
public class SlowToStop {
  public static void main(String[] arguments) throws InterruptedException {
    Planted.compileLoop();
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    input.nextLine();
    Planted.duringLoop(200_000_000, System::gc);
    Planted.duringLoop(200_000_000, Thread::getAllStackTraces);
    System.out.println("done");
    input.hasNextLine();
  }
}
