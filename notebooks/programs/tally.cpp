// Adds up a grid, and counts how often each value is in it.
//
//   tally [rows] [hash]
//
// `rows` walks the grid in the order that it is stored in, and `hash` counts in an unordered_map.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

constexpr int SIDE = 2048, ROUNDS = 6, VALUES = 20000;
using Grid = std::vector<int>;

[[gnu::noipa]] long sum_by_columns(const Grid &grid) {
    long sum = 0;
    for (int column = 0; column < SIDE; column++)
        for (int row = 0; row < SIDE; row++)
            sum += grid[row * SIDE + column];
    return sum;
}

[[gnu::noipa]] long sum_by_rows(const Grid &grid) {
    long sum = 0;
    for (int value : grid)
        sum += value;
    return sum;
}

template <class Counts> [[gnu::noipa]] long count_values(const Grid &grid) {
    Counts counts;
    for (size_t cell = 0; cell < grid.size(); cell += 16)
        counts[grid[cell]]++;
    return counts.size();
}

int main(int argc, char **argv) {
    auto has = [&](std::string word) { return std::find(argv + 1, argv + argc, word) != argv + argc; };
    Grid grid(SIDE * SIDE);
    std::minstd_rand random;
    for (int &value : grid) value = random() % VALUES;
    long result = 0;
    for (int round = 0; round < ROUNDS; round++) {
        result += has("rows") ? sum_by_rows(grid) : sum_by_columns(grid);
        result += has("hash") ? count_values<std::unordered_map<int, int>>(grid) : count_values<std::map<int, int>>(grid);
    }
    std::printf("%ld\n", result);
}
