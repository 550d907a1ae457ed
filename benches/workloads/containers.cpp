// Fills, searches and sorts each of Qt's and the standard library's sequences.
#include <QList>
#include <QVector>
#include <algorithm>
#include <cstdio>
#include <vector>

struct Item {
    int key;
    double payload[3];
};

template <class Sequence> __attribute__((noinline)) long exercise() {
    Sequence items;
    unsigned state = 1;
    for (int i = 0; i < 20000; i++) items.push_back({int((state = state * 1664525 + 1013904223) >> 8), {}});
    std::sort(items.begin(), items.end(), [](const Item &a, const Item &b) { return a.key < b.key; });
    return std::count_if(items.begin(), items.end(), [](const Item &item) { return item.key % 3 == 0; });
}

int main() {
    long found = 0;
    for (int round = 0; round < 1200; round++)
        found += exercise<QList<Item>>() + exercise<QVector<Item>>() + exercise<std::vector<Item>>();
    printf("%ld\n", found);
}
