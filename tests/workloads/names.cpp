// Functions with long names. The tests give the `rename_` ones hostile names with objcopy.
#include "burn.h"
#include <map>
#include <string>

namespace ui {
template <class T> struct Box {
    KEEP bool operator<(const Box &) const {
        BURN(0.1);
        return true;
    }
};
KEEP void paint(const std::map<std::string, std::string> &) { BURN(0.1); }
}

extern "C" {
KEEP void rename_a() { BURN(0.05); }
KEEP void rename_b() { BURN(0.05); }
KEEP void rename_c() { BURN(0.05); }
KEEP void rename_d() { BURN(0.05); }
}

int main() {
    ui::Box<int> box;
    ui::paint({});
    rename_a(), rename_b(), rename_c(), rename_d();
    return box < box ? 0 : 1;
}
