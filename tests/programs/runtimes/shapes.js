// One dynamic call with six targets. The argument is the number of passes.
class Circle { area() { return Math.PI * this.size ** 2; } }
class Square { area() { return this.size ** 2; } }
class Rectangle { area() { return this.size * 2; } }
class Triangle { area() { return this.size * 1.5; } }
class Ellipse { area() { return Math.PI * this.size * 2; } }
class Hexagon { area() { return 2.598 * this.size ** 2; } }

function totalArea(shapes) {
    let total = 0;
    for (const shape of shapes)
        total += shape.area();
    return total;
}

const kinds = [Circle, Square, Rectangle, Triangle, Ellipse, Hexagon];
const shapes = Array.from({length: 600}, (_, i) => Object.assign(new kinds[i % 6](), {size: i}));
let total = 0;
for (let pass = 0; pass < Number(process.argv[2]); pass++)
    total += totalArea(shapes);
console.log(total);
