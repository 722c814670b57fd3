import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Planted, in Tomcat. A request is /?VERB-AMOUNT. */
@WebServlet("/")
public class PlantedServlet extends HttpServlet {
  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
    String[] words = request.getQueryString().split("-");
    try {
      Planted.obey(words[0], Integer.parseInt(words[1]));
    } catch (InterruptedException interruption) {
      throw new ServletException(interruption);
    }
    response.getWriter().print("done");
  }
}
