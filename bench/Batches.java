/** Runs one batch of Churn's work for each byte of input, and prints the seconds that it took. */
public class Batches {
  public static void main(String[] arguments) throws Exception {
    while (System.in.read() >= 0) {
      long start = System.nanoTime();
      for (int round = 0; round < 1_000; round++) {
        Churn.allocate(round);
      }
      System.out.println((System.nanoTime() - start) / 1e9);
    }
  }
}
