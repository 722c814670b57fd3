import java.util.Scanner;

/** A flood of short calls, and a method that is slow once in ten calls. Each line of input is one round of ten. */
public class RarelySlow {
  static int next(int number) {
    return number + 1;
  }

  static void price(int turn) throws InterruptedException {
    if (turn == 9) Thread.sleep(150);
  }

  public static void main(String[] arguments) throws InterruptedException {
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    while (input.hasNextLine()) {
      input.nextLine();
      for (int turn = 0; turn < 10; turn++) {
        for (int number = 0; number < 20_000; ) number = next(number);
        price(turn);
      }
      System.out.println("done");
    }
  }
}
