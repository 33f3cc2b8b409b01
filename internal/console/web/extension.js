// What a server adds to the console. A node adds nothing; the demo answers this
// path with its own module, which may set any of:
//
//   views           tabs to put first; a standalone one is drawn even with no node
//   base()          the prefix of the API's paths
//   toolbar(shell)  controls for the header
//   load(shell)     called before each refresh
export default {};
