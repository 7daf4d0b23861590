// One interface call with three targets. The argument is the number of passes.
public class Shapes {
    interface Shape { double area(); }
    record Circle(double r) implements Shape { public double area() { return Math.PI * r * r; } }
    record Square(double a) implements Shape { public double area() { return a * a; } }
    record Hexagon(double a) implements Shape { public double area() { return 2.598 * a * a; } }

    static double totalArea(Shape[] shapes) {
        double total = 0;
        for (Shape shape : shapes)
            total += shape.area();
        return total;
    }

    public static void main(String[] arguments) {
        Shape[] shapes = new Shape[600];
        for (int i = 0; i < shapes.length; i++)
            shapes[i] = i % 3 == 0 ? new Circle(i) : i % 3 == 1 ? new Square(i) : new Hexagon(i);
        double total = 0;
        for (int pass = Integer.parseInt(arguments[0]); pass > 0; pass--)
            total += totalArea(shapes);
        System.out.println(total);
    }
}
