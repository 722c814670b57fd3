// Calls step as often as it is told. It compiles on JDK 8.
public class Steps {
  static int step(int number) { return number + 1; }

  public static void main(String[] words) {
    int done = 0;
    for (int wanted = Integer.parseInt(words[0]); done < wanted;) done = step(done);
    System.out.println(done);
  }
}
