# One dynamic call with six targets. The argument is the number of passes.
struct Circle; r::Float64; end
struct Square; a::Float64; end
struct Rectangle; a::Float64; b::Float64; end
struct Triangle; a::Float64; h::Float64; end
struct Ellipse; a::Float64; b::Float64; end
struct Hexagon; a::Float64; end

area(s::Circle) = pi * s.r^2
area(s::Square) = s.a^2
area(s::Rectangle) = s.a * s.b
area(s::Triangle) = s.a * s.h / 2
area(s::Ellipse) = pi * s.a * s.b
area(s::Hexagon) = 3 * sqrt(3) / 2 * s.a^2

function total_area(shapes, passes)
    total = 0.0
    for _ in 1:passes, x in shapes
        total += area(x)::Float64
    end
    total
end

kinds = Any[Circle(1), Square(2), Rectangle(1, 2), Triangle(3, 4), Ellipse(1, 2), Hexagon(1)]
shapes = Any[kinds[i % 6 + 1] for i in 1:600]
# This call is dynamic too, and has all the time beneath it.
main() = println(total_area(shapes, parse(Int, ARGS[1])))
main()
