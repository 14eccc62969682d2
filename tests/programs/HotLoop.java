import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends half a second of CPU time in one Java method. */
public class HotLoop {
  static int hotLoop(int seed) {
    for (int turn = 0; turn < 1_000_000; turn++) seed = seed * 31 + (turn ^ seed >> 3);
    return seed;
  }

  public static void main(String[] arguments) {
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    long end = threads.getCurrentThreadCpuTime() + 500_000_000L;
    int seed = 1;
    while (threads.getCurrentThreadCpuTime() < end) seed = hotLoop(seed);
    System.out.println(seed);
  }
}
