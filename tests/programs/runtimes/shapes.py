"""One dynamic call with two targets. The argument is the number of passes."""
import sys


class Circle:
    def area(self):
        return 3.14 * self.size**2


class Square:
    def area(self):
        return self.size**2


def total_area(shapes):
    total = 0
    for shape in shapes:
        total += shape.area()
    return total


shapes = [(Circle, Square)[i % 2]() for i in range(600)]
for size, shape in enumerate(shapes):
    shape.size = size
print(sum(total_area(shapes) for _ in range(int(sys.argv[1]))))
