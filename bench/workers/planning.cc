// For each problem on stdin, prints the seconds that planning it took and the algorithm. The problems must
// differ, so that each one misses the plan cache.

#include <iostream>
#include <string>
#include <vector>

#include "anydnn/anydnn.h"
#include "core/stopwatch.h"

int main() {
  using namespace anydnn;
  try {
    std::vector<Problem> problems;
    for (std::string line; std::getline(std::cin, line);) problems.push_back(parse_problem(line));

    const Context context;
    const Plan first_in_the_process(context, parse_problem("conv x=1x2x3x5 w=7x2x3x3"));
    for (const Problem& problem : problems) {
      const Stopwatch planning;
      const Plan plan(context, problem);
      const double seconds = planning.seconds();
      std::cout << seconds << ' ' << plan.algorithm() << '\n';
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
