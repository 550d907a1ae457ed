import java.util.*;
import java.util.stream.*;

/** Maps, streams, strings and garbage. */
class Work {
    public static void main(String[] arguments) {
        long total = 0;
        for (int round = 0; round < 400; round++) {
            Map<String, List<Integer>> groups = IntStream.range(0, 50000).boxed()
                .collect(Collectors.groupingBy(n -> Integer.toHexString(n * 7919 % 10007), TreeMap::new, Collectors.toList()));
            total += String.join(",", groups.keySet()).replaceAll("[a-f]+", "").length();
        }
        System.out.println(total);
    }
}
