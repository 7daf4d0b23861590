// One interface call with three targets. The argument is the number of passes.
interface IShape { double Area(); }
class Circle : IShape { public double R; public double Area() { return 3.14 * R * R; } }
class Square : IShape { public double A; public double Area() { return A * A; } }
class Hexagon : IShape { public double A; public double Area() { return 2.598 * A * A; } }

static class Shapes {
    static double TotalArea(IShape[] shapes) {
        double total = 0;
        foreach (IShape shape in shapes)
            total += shape.Area();
        return total;
    }

    static void Main(string[] arguments) {
        var shapes = new IShape[600];
        for (int i = 0; i < shapes.Length; i++)
            shapes[i] = i % 3 == 0 ? new Circle { R = i }
                      : i % 3 == 1 ? new Square { A = i } : (IShape)new Hexagon { A = i };
        double total = 0;
        for (int pass = int.Parse(arguments[0]); pass > 0; pass--)
            total += TotalArea(shapes);
        System.Console.WriteLine(total);
    }
}
