// The module that symbolizer_test.cc names. It is built with debug information, whatever the rest.
#include <cstdio>
#include <vector>

namespace sample {
namespace {

inline __attribute__((always_inline)) void Say(int number) { std::printf("%d\n", number); }

}  // namespace

void SayAll(const std::vector<int>& numbers) {
  for (const int number : numbers) Say(number);
}

std::vector<int> Count(int limit) {
  std::vector<int> numbers;
  const auto add = [&](int number) { numbers.insert(numbers.begin(), number); };
  while (limit > 0) add(limit--);
  return numbers;
}

}  // namespace sample
